"""The gRPC services. They check who is calling, and leave the work to the registry and the log."""
