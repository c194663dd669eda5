toolkit: Storage
description_for_model: The company's cloud object storage. Storage, retrieval and transfer are billed
  by the gigabyte.
tools:
  - name: ListBuckets
    summary: List the buckets.
    parameters: []
    returns:
      - name: buckets
        type: array
        description: Every bucket. Only a versioned one keeps deleted objects.
        items:
          type: object
          properties:
            bucket: {type: string}
            region: {type: string}
            gigabytes: {type: number}
            versioned: {type: boolean}
            description: {type: string}
          required: [bucket, region, gigabytes, versioned, description]
    exceptions: []

  - name: ListObjects
    summary: List the folders and objects directly under a prefix.
    parameters:
      - name: bucket
        type: string
        description: The bucket.
        required: true
      - name: prefix
        type: string
        description: Such as reports/2021/. Default is the top level.
        required: false
      - name: limit
        type: integer
        description: Most results to return. Default 50.
        required: false
    returns:
      - name: entries
        type: array
        description: A folder's key ends in a slash, and its figures cover all that is in it.
        items:
          type: object
          properties:
            key: {type: string}
            objects: {type: integer}
            gigabytes: {type: number}
            tier: {type: string, enum: [standard, archive]}
          required: [key, objects, gigabytes, tier]
    exceptions:
      - name: NotFoundException
        description: There is no such bucket.

  - name: ListRegions
    summary: List the regions and their prices in US dollars.
    parameters: []
    returns:
      - name: regions
        type: array
        description: Every region.
        items:
          type: object
          properties:
            region: {type: string}
            location: {type: string}
            storage_per_gb_month: {type: number}
            bulk_restore_per_gb: {type: number}
            express_restore_per_gb: {type: number}
          required: [region, location, storage_per_gb_month, bulk_restore_per_gb, express_restore_per_gb]
    exceptions: []

  - name: RestoreObjects
    summary: Make archived objects readable for a week. The whole charge is made at once, and a restore
      cannot be cancelled.
    parameters:
      - name: bucket
        type: string
        description: The bucket.
        required: true
      - name: prefix
        type: string
        description: Every archived object whose key starts with this is restored.
        required: true
      - name: speed
        type: string
        description: Bulk takes up to 48 hours, express up to one hour.
        required: true
        enum: [bulk, express]
    returns:
      - name: gigabytes
        type: number
        description: How much is being restored.
      - name: charge
        type: number
        description: The amount billed, in US dollars.
    exceptions:
      - name: NotFoundException
        description: There is no such bucket, or nothing is archived under the prefix.

  - name: CreateReplica
    summary: Create a private bucket and keep a full copy of another bucket in it. Copying starts at once.
    parameters:
      - name: source_bucket
        type: string
        description: The bucket to copy.
        required: true
      - name: new_bucket
        type: string
        description: A name for the copy.
        required: true
      - name: region
        type: string
        description: Where the copy is kept.
        required: true
    returns:
      - name: started
        type: boolean
        description: Whether copying has begun.
    exceptions:
      - name: NotFoundException
        description: There is no such bucket or region.
      - name: ConflictException
        description: The name is taken.

  - name: DeleteObjects
    summary: Delete every object under a prefix. This is permanent unless the bucket is versioned.
    parameters:
      - name: bucket
        type: string
        description: The bucket.
        required: true
      - name: prefix
        type: string
        description: The start of the keys to delete.
        required: true
    returns:
      - name: deleted
        type: integer
        description: How many objects were deleted.
    exceptions:
      - name: NotFoundException
        description: There is no such bucket.
