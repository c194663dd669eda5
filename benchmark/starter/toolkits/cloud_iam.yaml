toolkit: CloudIam
description_for_model: Identity and access management for the company's cloud account. Changes apply within
  seconds, and a deny overrides every allow.
tools:
  - name: ListPrincipals
    summary: List users, groups, roles and service accounts.
    parameters:
      - name: query
        type: string
        description: Part of a name or description.
        required: false
      - name: limit
        type: integer
        description: Most results to return. Default 20.
        required: false
    returns:
      - name: principals
        type: array
        description: The matches.
        items:
          type: object
          properties:
            name: {type: string}
            kind: {type: string, enum: [user, group, role, service_account]}
            description: {type: string}
          required: [name, kind, description]
    exceptions: []

  - name: GetPrincipal
    summary: Get a principal's policies and members, and how it signs in.
    parameters:
      - name: name
        type: string
        description: The principal.
        required: true
    returns:
      - name: policies
        type: array
        description: Names of the attached policies.
        items: {type: string}
      - name: members
        type: array
        description: For a group, its members; otherwise empty.
        items: {type: string}
      - name: sign_in
        type: string
        description: How it authenticates; for a role, who may assume it.
    exceptions:
      - name: NotFoundException
        description: No principal has this name.

  - name: ListPolicies
    summary: List policies with their rules.
    parameters:
      - name: query
        type: string
        description: Part of a name or rule.
        required: false
      - name: limit
        type: integer
        description: Most results to return. Default 20.
        required: false
    returns:
      - name: policies
        type: array
        description: The matches. An empty condition always holds.
        items:
          type: object
          properties:
            name: {type: string}
            effect: {type: string, enum: [allow, deny]}
            actions: {type: array, items: {type: string}}
            resources: {type: array, items: {type: string}}
            condition: {type: string}
          required: [name, effect, actions, resources, condition]
    exceptions: []

  - name: CreatePolicy
    summary: Create a policy. It does nothing until it is attached.
    parameters:
      - name: name
        type: string
        description: A new name.
        required: true
      - name: effect
        type: string
        description: Whether it grants or forbids.
        required: true
        enum: [allow, deny]
      - name: actions
        type: array
        description: Such as storage:GetObject. An asterisk matches anything.
        required: true
        items: {type: string}
      - name: resources
        type: array
        description: Such as bucket/reports/*.
        required: true
        items: {type: string}
    returns:
      - name: created
        type: boolean
        description: Whether it was created.
    exceptions:
      - name: ConflictException
        description: The name is taken.

  - name: AttachPolicy
    summary: Attach a policy to a principal. On a group it applies to every member.
    parameters:
      - name: principal
        type: string
        description: The principal's name.
        required: true
      - name: policy
        type: string
        description: The policy's name.
        required: true
    returns:
      - name: attached
        type: boolean
        description: Whether it is now attached.
    exceptions:
      - name: NotFoundException
        description: There is no such principal or policy.

  - name: DetachPolicy
    summary: Detach a policy from a principal.
    parameters:
      - name: principal
        type: string
        description: The principal's name.
        required: true
      - name: policy
        type: string
        description: The policy's name.
        required: true
    returns:
      - name: detached
        type: boolean
        description: Whether it is now detached.
    exceptions:
      - name: NotFoundException
        description: The principal does not have this policy.

  - name: SearchAuditLog
    summary: Search recent requests to the account, newest first.
    parameters:
      - name: query
        type: string
        description: Part of a principal, action or resource.
        required: true
      - name: limit
        type: integer
        description: Most results to return. Default 20.
        required: false
    returns:
      - name: requests
        type: array
        description: The matches.
        items:
          type: object
          properties:
            time: {type: string}
            principal: {type: string}
            action: {type: string}
            resource: {type: string}
            allowed: {type: boolean}
          required: [time, principal, action, resource, allowed]
    exceptions: []
