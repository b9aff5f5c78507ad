jsi_layer(jsi_selector SOURCES behaviour.c budget.c pace.c ranks.c straggler.c watch.c windows.c USES jsi_settings)
