/* The recorder's side of jsi_device_poll and jsi_device_collect_at_end. */
#pragma once

/* Ends the polling, and has each back end report what is left. On a thread of the program. */
void jsi_device_collect(void);
