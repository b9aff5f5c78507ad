jsi_layer(jsi_settings SOURCES job_key.c launcher.c settings.c USES jsi_format)
