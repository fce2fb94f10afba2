"""Reading JSON and the code of scripts as one kind of thing: values under a path of keys.

- Every string, number, name and key ends up in some value or path. Nothing is judged here.
- Each value knows the objects and lists round it, and whether it was a string.
- Any text can be read, in time linear in its length.

``code`` and ``jsontext`` each read one syntax. ``reading`` adds the data that strings carry.
``xmltext`` turns XML into JSON.
"""
