"""The card and the weight file of each entry; installed as `tfsono.weights`."""
