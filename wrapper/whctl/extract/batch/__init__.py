"""The steps that turn one delivery into one batch. The techniques share them."""
