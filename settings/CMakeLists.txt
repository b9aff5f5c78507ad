jsi_layer(jsi_settings SOURCES launcher.c settings.c USES jsi_format)
