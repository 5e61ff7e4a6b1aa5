"""What is measured (`trial`) and what is concluded from it (`report`)."""
