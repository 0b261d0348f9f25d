# Updates and deletes mark old rows, and do not rewrite their files. Some Delta readers refuse a
# table once it has such marks: remove this line if yours does.
deletion_vectors: true

# Every other setting is optional too. These are the defaults.
# warehouse: ./warehouse            # or s3://bucket/folder
# volumes: ./volumes                # what /Volumes/ means
# catalog: main                     # for names that leave them out
# schema: default
# time_zone: UTC
# default_trigger: manual           # or on_update, for datasets that declare no trigger
# default_at_most_every: 0 seconds
# memory_limit: null                # such as 4GB; beyond it a refresh spills to disk
