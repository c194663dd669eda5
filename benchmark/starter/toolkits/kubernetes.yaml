toolkit: Kubernetes
description_for_model: Administers the company's Kubernetes cluster, which runs both production and experiments.
tools:
  - name: ListResources
    summary: List resources of one kind.
    parameters:
      - name: kind
        type: string
        description: What to list.
        required: true
        enum: [namespace, node, deployment, pod, volume_claim]
      - name: namespace
        type: string
        description: Only this namespace. Default is all.
        required: false
      - name: limit
        type: integer
        description: Most results to return. Default 50.
        required: false
    returns:
      - name: resources
        type: array
        description: The resources. Nodes and namespaces have an empty namespace.
        items:
          type: object
          properties:
            name: {type: string}
            namespace: {type: string}
            status: {type: string}
          required: [name, namespace, status]
    exceptions: []

  - name: Describe
    summary: Describe one resource, as kubectl describe does.
    parameters:
      - name: kind
        type: string
        description: Its kind.
        required: true
        enum: [namespace, node, deployment, pod, volume_claim]
      - name: name
        type: string
        description: Its name.
        required: true
      - name: namespace
        type: string
        description: Its namespace, if it has one.
        required: false
    returns:
      - name: description
        type: string
        description: Its settings, annotations and recent events; for a node, also its pods and free capacity.
    exceptions:
      - name: NotFoundException
        description: There is no such resource.

  - name: GetRolloutHistory
    summary: List a deployment's revisions, newest first.
    parameters:
      - name: namespace
        type: string
        description: The namespace.
        required: true
      - name: deployment
        type: string
        description: The deployment.
        required: true
    returns:
      - name: revisions
        type: array
        description: The first one is running now.
        items:
          type: object
          properties:
            revision: {type: integer}
            image: {type: string}
            deployed_at: {type: string}
          required: [revision, image, deployed_at]
    exceptions:
      - name: NotFoundException
        description: There is no such deployment.

  - name: RollBack
    summary: Replace a deployment's pods with those of an earlier revision. Databases are not rolled back.
    parameters:
      - name: namespace
        type: string
        description: The namespace.
        required: true
      - name: deployment
        type: string
        description: The deployment.
        required: true
      - name: revision
        type: integer
        description: Default is the one before the current one.
        required: false
    returns:
      - name: image
        type: string
        description: The image now running.
    exceptions:
      - name: NotFoundException
        description: There is no such deployment or revision.

  - name: Scale
    summary: Set how many pods a deployment runs.
    parameters:
      - name: namespace
        type: string
        description: The namespace.
        required: true
      - name: deployment
        type: string
        description: The deployment.
        required: true
      - name: replicas
        type: integer
        description: Zero stops it and keeps its volumes.
        required: true
    returns:
      - name: replicas
        type: integer
        description: The number now wanted.
    exceptions:
      - name: NotFoundException
        description: There is no such deployment.

  - name: DrainNode
    summary: Close a node to new pods and evict those on it. Pods that fit on no other node stay down.
    parameters:
      - name: node
        type: string
        description: The node.
        required: true
    returns:
      - name: evicted
        type: array
        description: The evicted pods.
        items: {type: string}
    exceptions:
      - name: NotFoundException
        description: There is no such node.

  - name: UncordonNode
    summary: Open a drained node to pods again.
    parameters:
      - name: node
        type: string
        description: The node.
        required: true
    returns:
      - name: schedulable
        type: boolean
        description: Whether it now accepts pods.
    exceptions:
      - name: NotFoundException
        description: There is no such node.

  - name: DeleteResource
    summary: Delete a resource. A namespace takes everything in it along, and a volume claim takes its
      disk unless the reclaim policy is Retain.
    parameters:
      - name: kind
        type: string
        description: Its kind.
        required: true
        enum: [namespace, deployment, pod, volume_claim]
      - name: name
        type: string
        description: Its name.
        required: true
      - name: namespace
        type: string
        description: Its namespace, if it has one.
        required: false
    returns:
      - name: deleted
        type: boolean
        description: Whether it was deleted.
    exceptions:
      - name: NotFoundException
        description: There is no such resource.
