"""A host site for the tests. Its levers sign anyone in, so it only ever listens on loopback."""
