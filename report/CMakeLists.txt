set(commands
    anomalies.c variance.c time_axis.c
    summary.c
)
jsi_layer(jsi_report SOURCES arguments.c csv.c invocation.c progress.c text.c ${commands} USES jsi_aggregate)
jsi_program(jsireport SOURCES jsireport.c USES jsi_report)
