"""What one model refuses that another on the same wire takes: reasoning levels, settings and forced choices.

These rules are written from the sources that each module names, and never from `toolcall.adapters.facts`, so that
each can catch the other's mistakes. A model that no source describes is refused nothing. A sentence is the provider's
own, as recorded or as users quote it, unless a comment calls it ours.
"""
