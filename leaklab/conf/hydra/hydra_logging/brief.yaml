# Hydra's own lines only. Its default also lets every library's INFO lines through.
version: 1
handlers:
  console:
    class: logging.StreamHandler
    stream: ext://sys.stdout
root:
  level: WARNING
loggers:
  hydra:
    level: INFO
    handlers: [console]
  hydra_plugins:
    level: INFO
    handlers: [console]
disable_existing_loggers: false
