"""Link each request to the reply that it continues, and find the faults that no single exchange shows."""
