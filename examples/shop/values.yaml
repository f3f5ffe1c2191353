image: registry.example/shop:1.0.0
database:
  # Generated if empty.
  password: ""
