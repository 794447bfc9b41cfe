"""A quick, wide survey: public functions on awkward inputs of three sizes, each beside a peer."""
