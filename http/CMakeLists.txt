# An HTTP server and client. They know nothing of the service, but ship in its library.
busway_part(. IN busway_service USES base EXPORTS client.h message.h refusal.h server.h)
