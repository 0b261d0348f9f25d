warehouse: s3://demo/warehouse
volumes: s3://demo/volumes
default_trigger: on_update
