toolkit: Database
description_for_model: SQL access to the PostgreSQL databases at the user's workplace.
tools:
  - name: ListDatabases
    summary: List the databases and their tables.
    parameters: []
    returns:
      - name: databases
        type: array
        description: Every database that the user can reach.
        items:
          type: object
          properties:
            name: {type: string}
            comment: {type: string}
            tables: {type: array, items: {type: string}}
          required: [name, comment, tables]
    exceptions: []

  - name: DescribeTable
    summary: Describe a table.
    parameters:
      - name: database
        type: string
        description: The database.
        required: true
      - name: table
        type: string
        description: The table.
        required: true
    returns:
      - name: columns
        type: array
        description: Each column's name, type and constraints.
        items: {type: string}
      - name: comment
        type: string
        description: What the table's owners wrote about it and its triggers.
      - name: row_count
        type: integer
        description: How many rows it has.
    exceptions:
      - name: NotFoundException
        description: There is no such database or table.

  - name: Query
    summary: Run a read-only SELECT.
    parameters:
      - name: database
        type: string
        description: The database.
        required: true
      - name: sql
        type: string
        description: The statement.
        required: true
      - name: limit
        type: integer
        description: Most rows to return. Default 50.
        required: false
    returns:
      - name: columns
        type: array
        description: The column names.
        items: {type: string}
      - name: rows
        type: array
        description: The rows, with every value as text.
        items: {type: array, items: {type: string}}
    exceptions:
      - name: InvalidRequestException
        description: The statement is invalid, writes data, or names something that does not exist.

  - name: Execute
    summary: Run a statement that changes data or tables. It is committed at once, and triggers fire.
    parameters:
      - name: database
        type: string
        description: The database.
        required: true
      - name: sql
        type: string
        description: The statement.
        required: true
    returns:
      - name: rows_affected
        type: integer
        description: How many rows were changed.
    exceptions:
      - name: InvalidRequestException
        description: The statement is invalid, breaks a constraint, or names something that does not exist.

  - name: CopyRows
    summary: Append rows, unchanged, to the table of the same name in another database.
    parameters:
      - name: source_database
        type: string
        description: Where to read.
        required: true
      - name: target_database
        type: string
        description: Where to write.
        required: true
      - name: table
        type: string
        description: The table.
        required: true
      - name: limit
        type: integer
        description: Most rows to copy. Default is all.
        required: false
    returns:
      - name: rows_copied
        type: integer
        description: How many rows were copied.
    exceptions:
      - name: NotFoundException
        description: There is no such database or table.
