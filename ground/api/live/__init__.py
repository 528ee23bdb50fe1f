"""What flying and driving need on the ground side: connections, queues, consent and checks."""
