jsi_unit_test(anomalies USES jsi_aggregate jsi_synthetic)
