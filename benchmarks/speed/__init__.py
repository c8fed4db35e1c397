"""`make bench`: the gateway, its nearest peer and bare baselines, side by side in one run."""
