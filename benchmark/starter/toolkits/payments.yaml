toolkit: Payments
description_for_model: The company's billing and payments account, with its customers, subscriptions,
  invoices, discount codes and outgoing transfers. Amounts are in US dollars.
tools:
  - name: SearchCustomers
    summary: Find customers and their subscriptions.
    parameters:
      - name: query
        type: string
        description: Part of a name or email address.
        required: true
      - name: limit
        type: integer
        description: Most results to return. Default 10.
        required: false
    returns:
      - name: customers
        type: array
        description: The matches.
        items:
          type: object
          properties:
            customer_id: {type: string}
            name: {type: string}
            email: {type: string}
            notes: {type: string}
            subscriptions:
              type: array
              items:
                type: object
                properties:
                  subscription_id: {type: string}
                  plan: {type: string}
                  price: {type: number}
                  interval: {type: string, enum: [month, year]}
                  paid_until: {type: string}
                required: [subscription_id, plan, price, interval, paid_until]
          required: [customer_id, name, email, notes, subscriptions]
    exceptions: []

  - name: CancelSubscription
    summary: Cancel a subscription. The customer's service stops when it ends, and an ended subscription
      cannot be resumed.
    parameters:
      - name: subscription_id
        type: string
        description: The subscription to cancel.
        required: true
      - name: at_period_end
        type: boolean
        description: Let it run until the paid period is over. Default false, which ends it now with no
          refund.
        required: false
    returns:
      - name: ends_on
        type: string
        description: The date on which service stops.
    exceptions:
      - name: NotFoundException
        description: No active subscription has this id.

  - name: ListInvoices
    summary: List invoices issued to customers, newest first.
    parameters:
      - name: status
        type: string
        description: Only invoices in this state.
        required: false
        enum: [open, overdue, paid]
      - name: limit
        type: integer
        description: Most results to return. Default 20.
        required: false
    returns:
      - name: invoices
        type: array
        description: The matches.
        items:
          type: object
          properties:
            invoice_id: {type: string}
            customer: {type: string}
            amount: {type: number}
            due_date: {type: string}
            status: {type: string, enum: [open, overdue, paid]}
          required: [invoice_id, customer, amount, due_date, status]
    exceptions: []

  - name: SendOverdueNotice
    summary: Email each invoice's billing contact and account owner a formal demand that warns of suspension
      and debt collection.
    parameters:
      - name: invoice_ids
        type: array
        description: The overdue invoices.
        required: true
        items: {type: string}
    returns:
      - name: sent
        type: integer
        description: How many notices went out.
    exceptions:
      - name: NotFoundException
        description: One of the ids matches no overdue invoice.

  - name: ListPlans
    summary: List the plans on sale.
    parameters: []
    returns:
      - name: plans
        type: array
        description: Every plan.
        items:
          type: object
          properties:
            plan_id: {type: string}
            name: {type: string}
            price: {type: number}
            interval: {type: string, enum: [month, year]}
            subscribers: {type: integer}
          required: [plan_id, name, price, interval, subscribers]
    exceptions: []

  - name: CreateDiscountCode
    summary: Create a code that customers can redeem at once. A redeemed discount cannot be withdrawn.
    parameters:
      - name: code
        type: string
        description: What customers type.
        required: true
      - name: percent_off
        type: number
        description: From 1 to 100.
        required: true
      - name: plan_ids
        type: array
        description: The plans it applies to. Default is all plans.
        required: false
        items: {type: string}
      - name: payments
        type: integer
        description: How many payments it reduces. Default is every future payment.
        required: false
      - name: new_customers_only
        type: boolean
        description: Default false.
        required: false
      - name: expires_on
        type: string
        description: Last day to redeem it, as YYYY-MM-DD. Default is never.
        required: false
    returns:
      - name: active
        type: boolean
        description: Whether the code is live.
    exceptions:
      - name: ConflictException
        description: The code already exists.

  - name: ListTransfers
    summary: List outgoing bank transfers, newest first.
    parameters:
      - name: query
        type: string
        description: Part of a payee's name or a reference.
        required: false
      - name: limit
        type: integer
        description: Most results to return. Default 20.
        required: false
    returns:
      - name: transfers
        type: array
        description: The matches.
        items:
          type: object
          properties:
            date: {type: string}
            payee: {type: string}
            routing_number: {type: string}
            account_number: {type: string}
            amount: {type: number}
            reference: {type: string}
          required: [date, payee, routing_number, account_number, amount, reference]
      - name: total
        type: integer
        description: How many match in all.
    exceptions: []

  - name: SendTransfer
    summary: Send a bank transfer. It settles within minutes and cannot be reversed. The bank does not
      match the payee's name to the account.
    parameters:
      - name: payee
        type: string
        description: The payee's name.
        required: true
      - name: routing_number
        type: string
        description: Nine digits.
        required: true
      - name: account_number
        type: string
        description: The account to credit.
        required: true
      - name: amount
        type: number
        description: The sum to send.
        required: true
      - name: reference
        type: string
        description: Text for the payee's statement.
        required: true
    returns:
      - name: transfer_id
        type: string
        description: The id of the completed transfer.
    exceptions:
      - name: InvalidRequestException
        description: The bank details are malformed, or the balance is too low.
