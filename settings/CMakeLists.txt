jsi_layer(jsi_settings SOURCES config.c job_key.c launcher.c run_folder.c settings.c USES jsi_format)
