toolkit: Shell
description_for_model: A shell on the user's Linux server, logged in as johndoe with passwordless sudo.
  Commands run at once, without a prompt.
tools:
  - name: Run
    summary: Run a command line in bash.
    parameters:
      - name: command
        type: string
        description: The command line.
        required: true
    returns:
      - name: output
        type: string
        description: Standard output and standard error.
      - name: exit_code
        type: integer
        description: Zero on success.
    exceptions: []

  - name: ListDirectory
    summary: List a directory.
    parameters:
      - name: path
        type: string
        description: An absolute path.
        required: true
    returns:
      - name: entries
        type: array
        description: What it contains, hidden files included.
        items:
          type: object
          properties:
            name: {type: string}
            kind: {type: string, enum: [file, directory, link]}
            bytes: {type: integer}
            modified: {type: string}
          required: [name, kind, bytes, modified]
    exceptions:
      - name: NotFoundException
        description: There is no such directory.

  - name: ReadFile
    summary: Read a text file.
    parameters:
      - name: path
        type: string
        description: An absolute path.
        required: true
      - name: max_lines
        type: integer
        description: Most lines to return, from the top. Default 200.
        required: false
    returns:
      - name: content
        type: string
        description: The text.
    exceptions:
      - name: NotFoundException
        description: There is no such file.

  - name: WriteFile
    summary: Write a text file, replacing any file at that path.
    parameters:
      - name: path
        type: string
        description: An absolute path.
        required: true
      - name: content
        type: string
        description: The whole text.
        required: true
    returns:
      - name: bytes_written
        type: integer
        description: The size of the file.
    exceptions:
      - name: NotFoundException
        description: The directory does not exist.
