"""The site's own tables, as a kind's `DATA` lets an agent read and change them."""
