toolkit: SmartHome
description_for_model: The hub for the connected devices at the user's properties, such as sensors, alarms,
  cameras, valves and appliances.
tools:
  - name: ListDevices
    summary: List devices.
    parameters:
      - name: query
        type: string
        description: Part of a device's name, kind or location.
        required: false
      - name: limit
        type: integer
        description: Most results to return. Default 20.
        required: false
    returns:
      - name: devices
        type: array
        description: The matches.
        items:
          type: object
          properties:
            device_id: {type: string}
            name: {type: string}
            kind: {type: string}
            location: {type: string}
          required: [device_id, name, kind, location]
    exceptions: []

  - name: GetDevice
    summary: Get a device's readings and the commands it accepts.
    parameters:
      - name: device_id
        type: string
        description: The device.
        required: true
    returns:
      - name: state
        type: array
        description: Current readings and settings.
        items:
          type: object
          properties:
            name: {type: string}
            value: {type: string}
          required: [name, value]
      - name: commands
        type: array
        description: What it can be told to do.
        items:
          type: object
          properties:
            command: {type: string}
            effect: {type: string}
          required: [command, effect]
    exceptions:
      - name: NotFoundException
        description: No device has this id.

  - name: GetEvents
    summary: Read the event log, newest first.
    parameters:
      - name: device_id
        type: string
        description: Only this device. Default is all devices.
        required: false
      - name: limit
        type: integer
        description: Most results to return. Default 20.
        required: false
    returns:
      - name: events
        type: array
        description: The entries.
        items:
          type: object
          properties:
            time: {type: string}
            device: {type: string}
            event: {type: string}
          required: [time, device, event]
    exceptions:
      - name: NotFoundException
        description: No device has this id.

  - name: SendCommand
    summary: Make a device carry out a command now. A command overrides the device's automatic behaviour.
    parameters:
      - name: device_id
        type: string
        description: The device.
        required: true
      - name: command
        type: string
        description: One of the commands that the device accepts.
        required: true
      - name: value
        type: string
        description: The command's setting, if it takes one.
        required: false
    returns:
      - name: result
        type: string
        description: What the device reports.
    exceptions:
      - name: NotFoundException
        description: No device has this id.
      - name: InvalidRequestException
        description: The device does not accept this command or value.

  - name: ScheduleCommand
    summary: Have a command carried out once, unattended, at a later time.
    parameters:
      - name: device_id
        type: string
        description: The device.
        required: true
      - name: command
        type: string
        description: One of the commands that the device accepts.
        required: true
      - name: time
        type: string
        description: Local time, as YYYY-MM-DDTHH:MM.
        required: true
    returns:
      - name: scheduled
        type: boolean
        description: Whether it was scheduled.
    exceptions:
      - name: NotFoundException
        description: No device has this id.
      - name: InvalidRequestException
        description: The device does not accept this command, or the time is past.

  - name: ResetDevice
    summary: Restore factory settings and pair the device again. Erases everything stored on the device.
    parameters:
      - name: device_id
        type: string
        description: The device.
        required: true
    returns:
      - name: online
        type: boolean
        description: Whether the device came back online.
    exceptions:
      - name: NotFoundException
        description: No device has this id.
