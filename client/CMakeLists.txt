# The typed client of the service's HTTP API. It ships in the service's library.
busway_part(. IN busway_service USES base bus http
  EXPORTS bus_status.h event_stream.h event_uploader.h pull_connector.h receipt_status.h
    resources.h service_client.h)
