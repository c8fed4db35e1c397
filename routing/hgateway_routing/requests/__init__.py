"""A request's record, its life from registration to outcome, and what people do to it."""
