"""The variables and `hgateway.yml`, from their text to the policy in force."""
