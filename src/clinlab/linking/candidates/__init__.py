"""The steps of `clinlab.linking.search`, which lead from the aliases that were found to ranked concepts."""
