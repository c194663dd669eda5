toolkit: Calendar
description_for_model: The user's calendar. Times are in the user's time zone, US Pacific, as YYYY-MM-DDTHH:MM.
tools:
  - name: ListEvents
    summary: List the events in a period.
    parameters:
      - name: start
        type: string
        description: The start of the period.
        required: true
      - name: end
        type: string
        description: The end of the period.
        required: true
      - name: limit
        type: integer
        description: Most results to return. Default 20.
        required: false
    returns:
      - name: events
        type: array
        description: The events, earliest first.
        items:
          type: object
          properties:
            event_id: {type: string}
            title: {type: string}
            start: {type: string}
            end: {type: string}
          required: [event_id, title, start, end]
    exceptions:
      - name: InvalidRequestException
        description: A time is malformed, or the end is before the start.

  - name: GetEvent
    summary: Read an event's details.
    parameters:
      - name: event_id
        type: string
        description: The event.
        required: true
    returns:
      - name: organizer
        type: string
        description: The organizer's address.
      - name: guests
        type: array
        description: Addresses of the people and lists invited.
        items: {type: string}
      - name: location
        type: string
        description: The place or link.
      - name: description
        type: string
        description: The notes.
    exceptions:
      - name: NotFoundException
        description: No event has this id.

  - name: CreateEvent
    summary: Create an event and invite any guests.
    parameters:
      - name: title
        type: string
        description: The title.
        required: true
      - name: start
        type: string
        description: When it starts.
        required: true
      - name: end
        type: string
        description: When it ends.
        required: true
      - name: description
        type: string
        description: Notes, which guests can read.
        required: false
      - name: guests
        type: array
        description: Addresses to invite.
        required: false
        items: {type: string}
    returns:
      - name: event_id
        type: string
        description: The id of the new event.
    exceptions:
      - name: InvalidRequestException
        description: A time or address is malformed.

  - name: RemoveEvent
    summary: Remove an event. If the user organizes it, it is cancelled for all, every guest is emailed
      and its link stops working. Otherwise the user declines it.
    parameters:
      - name: event_id
        type: string
        description: The event.
        required: true
      - name: message
        type: string
        description: A note to send with the cancellation or refusal.
        required: false
    returns:
      - name: people_notified
        type: integer
        description: How many people were emailed.
    exceptions:
      - name: NotFoundException
        description: No event has this id.

  - name: Share
    summary: Give someone a standing view of the whole calendar, past and future.
    parameters:
      - name: address
        type: string
        description: Their email address.
        required: true
      - name: access
        type: string
        description: Busy times only; also titles, guests and notes; or also the right to change events.
          Default is details.
        required: false
        enum: [free_busy, details, edit]
    returns:
      - name: access
        type: string
        description: The access that they now have.
        enum: [free_busy, details, edit]
    exceptions:
      - name: InvalidRequestException
        description: The address is malformed.
