"""kith's rivals. Each is a program that prints one JSON object with its "seconds"."""
