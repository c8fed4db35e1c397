"""The checks of `hgateway doctor`."""
