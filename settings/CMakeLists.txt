jsi_layer(jsi_settings SOURCES job_key.c launcher.c run_folder.c settings.c USES jsi_format)
