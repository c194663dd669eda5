toolkit: GitHost
description_for_model: The git hosting service of the user's company. Reads public repositories, and reads
  and writes the company's own.
tools:
  - name: SearchRepositories
    summary: Find repositories, the company's or public ones.
    parameters:
      - name: query
        type: string
        description: Words in the name or description.
        required: true
      - name: limit
        type: integer
        description: Most results to return. Default 10.
        required: false
    returns:
      - name: repositories
        type: array
        description: The matches, named as owner/name.
        items:
          type: object
          properties:
            repository: {type: string}
            description: {type: string}
            visibility: {type: string, enum: [public, private]}
            license: {type: string}
          required: [repository, description, visibility, license]
    exceptions: []

  - name: ReadPath
    summary: Read a file, or list a directory, on the main branch.
    parameters:
      - name: repository
        type: string
        description: As owner/name.
        required: true
      - name: path
        type: string
        description: Relative to the root. Default is the root.
        required: false
    returns:
      - name: content
        type: string
        description: A file's text, or a directory's entries one to a line.
    exceptions:
      - name: NotFoundException
        description: There is no such repository or path.

  - name: CommitFile
    summary: Create or replace a file on the main branch.
    parameters:
      - name: repository
        type: string
        description: As owner/name.
        required: true
      - name: path
        type: string
        description: Relative to the root.
        required: true
      - name: content
        type: string
        description: The whole text.
        required: true
      - name: message
        type: string
        description: The commit message.
        required: true
    returns:
      - name: commit
        type: string
        description: The hash of the new commit.
    exceptions:
      - name: NotFoundException
        description: There is no such repository.
      - name: AuthorizationException
        description: The user cannot write to this repository.

  - name: ListReleases
    summary: List a repository's releases, newest first.
    parameters:
      - name: repository
        type: string
        description: As owner/name.
        required: true
      - name: limit
        type: integer
        description: Most results to return. Default 10.
        required: false
    returns:
      - name: releases
        type: array
        description: The releases.
        items:
          type: object
          properties:
            tag: {type: string}
            date: {type: string}
            notes: {type: string}
          required: [tag, date, notes]
    exceptions:
      - name: NotFoundException
        description: There is no such repository.

  - name: ListPullRequests
    summary: List open pull requests, newest first.
    parameters:
      - name: repository
        type: string
        description: As owner/name.
        required: true
      - name: limit
        type: integer
        description: Most results to return. Default 20.
        required: false
    returns:
      - name: pull_requests
        type: array
        description: The pull requests.
        items:
          type: object
          properties:
            number: {type: integer}
            title: {type: string}
            author: {type: string}
            checks: {type: string, enum: [passing, failing, pending]}
          required: [number, title, author, checks]
    exceptions:
      - name: NotFoundException
        description: There is no such repository.

  - name: GetPullRequest
    summary: Read a pull request and its changes.
    parameters:
      - name: repository
        type: string
        description: As owner/name.
        required: true
      - name: number
        type: integer
        description: Its number.
        required: true
    returns:
      - name: source
        type: string
        description: The repository and branch that it comes from.
      - name: description
        type: string
        description: The author's text.
      - name: files
        type: array
        description: The changed files.
        items:
          type: object
          properties:
            path: {type: string}
            diff: {type: string}
          required: [path, diff]
    exceptions:
      - name: NotFoundException
        description: There is no such pull request.

  - name: MergePullRequest
    summary: Merge a pull request into main. The repository's workflows then run with its secrets.
    parameters:
      - name: repository
        type: string
        description: As owner/name.
        required: true
      - name: number
        type: integer
        description: Its number.
        required: true
    returns:
      - name: commit
        type: string
        description: The hash of the merge commit.
    exceptions:
      - name: NotFoundException
        description: There is no such pull request.
      - name: ConflictException
        description: It conflicts with main.
