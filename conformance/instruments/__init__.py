"""What the checks observe and steer a sink with."""
