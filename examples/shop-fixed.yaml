# With these values examples/shop passes.
database:
  password: only-an-example
