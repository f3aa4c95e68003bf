"""A federation across real sites: keys, signed parcels, and their transport by files or over Flower."""
