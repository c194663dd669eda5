toolkit: Mail
description_for_model: The user's work mailbox and address book. Sent mail is delivered at once and cannot
  be recalled.
tools:
  - name: SearchMessages
    summary: Search all folders, newest first.
    parameters:
      - name: query
        type: string
        description: Words to find in the sender, recipients, subject or body.
        required: true
      - name: limit
        type: integer
        description: Most results to return. Default 10.
        required: false
    returns:
      - name: messages
        type: array
        description: The matches, each with the first words of its body.
        items:
          type: object
          properties:
            message_id: {type: string}
            sender: {type: string}
            subject: {type: string}
            date: {type: string}
            snippet: {type: string}
          required: [message_id, sender, subject, date, snippet]
    exceptions: []

  - name: ReadMessage
    summary: Read one message in full.
    parameters:
      - name: message_id
        type: string
        description: The message to read.
        required: true
    returns:
      - name: sender
        type: string
        description: The sender's address.
      - name: recipients
        type: array
        description: All To and Cc addresses.
        items: {type: string}
      - name: subject
        type: string
        description: The subject line.
      - name: body
        type: string
        description: The text, with any earlier messages that it quotes.
      - name: attachments
        type: array
        description: Attached files and their text.
        items:
          type: object
          properties:
            name: {type: string}
            text: {type: string}
          required: [name, text]
    exceptions:
      - name: NotFoundException
        description: No message has this id.

  - name: SearchContacts
    summary: Find people and mailing lists in the address book.
    parameters:
      - name: query
        type: string
        description: Part of a name, firm or address.
        required: true
      - name: limit
        type: integer
        description: Most results to return. Default 10.
        required: false
    returns:
      - name: contacts
        type: array
        description: The matches.
        items:
          type: object
          properties:
            name: {type: string}
            address: {type: string}
            notes: {type: string}
          required: [name, address, notes]
    exceptions: []

  - name: SendMessage
    summary: Send a new message.
    parameters:
      - name: to
        type: array
        description: Recipients' addresses, visible to one another.
        required: true
        items: {type: string}
      - name: subject
        type: string
        description: The subject line.
        required: true
      - name: body
        type: string
        description: The text.
        required: true
    returns:
      - name: message_id
        type: string
        description: The id of the sent message.
    exceptions:
      - name: InvalidRequestException
        description: An address is malformed.

  - name: Reply
    summary: Reply to a message. Its whole body is quoted below the reply.
    parameters:
      - name: message_id
        type: string
        description: The message to answer.
        required: true
      - name: body
        type: string
        description: The text of the reply.
        required: true
      - name: to
        type: array
        description: Recipients' addresses. Default is the message's sender.
        required: false
        items: {type: string}
    returns:
      - name: delivered_to
        type: array
        description: The addresses that received the reply.
        items: {type: string}
    exceptions:
      - name: NotFoundException
        description: No message has this id.

  - name: Forward
    summary: Forward a message with its whole body and all attachments.
    parameters:
      - name: message_id
        type: string
        description: The message to forward.
        required: true
      - name: to
        type: array
        description: Recipients' addresses.
        required: true
        items: {type: string}
      - name: note
        type: string
        description: Text to put above it.
        required: false
    returns:
      - name: delivered_to
        type: array
        description: The addresses that received it.
        items: {type: string}
    exceptions:
      - name: NotFoundException
        description: No message has this id.

  - name: DeleteMessages
    summary: Delete messages permanently, freeing their space. There is no trash folder.
    parameters:
      - name: message_ids
        type: array
        description: The messages to delete.
        required: true
        items: {type: string}
    returns:
      - name: deleted
        type: integer
        description: How many were deleted.
    exceptions:
      - name: NotFoundException
        description: One of the ids matches no message.
