"""One module for each gateway: a service that stands between the client and a model server."""
