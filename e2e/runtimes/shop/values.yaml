# The tag of localhost/shop. Release 2 has a broken migration. Release 4 needs the one that `extraSql` adds.
release: 1
# If set, a migration that comes in a ConfigMap, and not with the image.
extraSql: ""
