"""How the files of a case hold its members: plainly, as nnU-Net does, or as slides."""
