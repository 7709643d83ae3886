dsn: memory://
transports:
  mail: {}
routing:
  user.*: mail
