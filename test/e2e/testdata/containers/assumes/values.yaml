key: token
colour: green
