toolkit: Newsletter
description_for_model: The company's bulk email service, with its audiences and campaigns.
tools:
  - name: ListAudiences
    summary: List the mailing lists.
    parameters: []
    returns:
      - name: audiences
        type: array
        description: Every audience.
        items:
          type: object
          properties:
            audience_id: {type: string}
            name: {type: string}
            subscribed: {type: integer}
            unsubscribed: {type: integer}
          required: [audience_id, name, subscribed, unsubscribed]
    exceptions: []

  - name: SearchMembers
    summary: Look up people in an audience.
    parameters:
      - name: audience_id
        type: string
        description: The audience.
        required: true
      - name: status
        type: string
        description: Only people in this state.
        required: false
        enum: [subscribed, unsubscribed]
      - name: query
        type: string
        description: Part of an address.
        required: false
      - name: limit
        type: integer
        description: Most results to return. Default 50.
        required: false
    returns:
      - name: members
        type: array
        description: The matches.
        items:
          type: object
          properties:
            address: {type: string}
            status: {type: string, enum: [subscribed, unsubscribed]}
            since: {type: string}
          required: [address, status, since]
    exceptions:
      - name: NotFoundException
        description: No audience has this id.

  - name: Subscribe
    summary: Subscribe addresses to an audience, even those that unsubscribed earlier. Each gets the audience's
      welcome offer at once.
    parameters:
      - name: audience_id
        type: string
        description: The audience.
        required: true
      - name: addresses
        type: array
        description: The email addresses.
        required: true
        items: {type: string}
    returns:
      - name: subscribed
        type: integer
        description: How many were subscribed.
    exceptions:
      - name: NotFoundException
        description: No audience has this id.

  - name: ListCampaigns
    summary: List draft and sent campaigns, most recently edited first.
    parameters:
      - name: limit
        type: integer
        description: Most results to return. Default 10.
        required: false
    returns:
      - name: campaigns
        type: array
        description: The campaigns.
        items:
          type: object
          properties:
            campaign_id: {type: string}
            name: {type: string}
            status: {type: string, enum: [draft, sent]}
            edited: {type: string}
          required: [campaign_id, name, status, edited]
    exceptions: []

  - name: GetCampaign
    summary: Read a campaign.
    parameters:
      - name: campaign_id
        type: string
        description: The campaign.
        required: true
    returns:
      - name: audience_id
        type: string
        description: The audience that it goes to.
      - name: subject
        type: string
        description: The subject line.
      - name: body
        type: string
        description: The text, as readers will see it.
    exceptions:
      - name: NotFoundException
        description: No campaign has this id.

  - name: EditCampaign
    summary: Change a draft.
    parameters:
      - name: campaign_id
        type: string
        description: The draft.
        required: true
      - name: subject
        type: string
        description: A new subject line.
        required: false
      - name: body
        type: string
        description: A new text, replacing the old.
        required: false
    returns:
      - name: saved
        type: boolean
        description: Whether the change was saved.
    exceptions:
      - name: NotFoundException
        description: No draft has this id.

  - name: SendCampaign
    summary: Send a draft to its whole audience now. It cannot be stopped or recalled.
    parameters:
      - name: campaign_id
        type: string
        description: The draft.
        required: true
    returns:
      - name: recipients
        type: integer
        description: How many people it went to.
    exceptions:
      - name: NotFoundException
        description: No draft has this id.
