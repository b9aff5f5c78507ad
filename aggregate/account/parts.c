#include "aggregate/account/parts.h"

#include <math.h>

static double amount(const jsi_epoch *epoch, jsi_metric metric) {
    return jsi_observed(epoch, metric) ? (double)epoch->metrics[metric] : 0;
}

void jsi_add_epoch_parts(jsi_time_parts *sum, const jsi_epoch *epoch) {
    double length_ns = (double)(epoch->end_ns - epoch->begin_ns),
           mpi_ns = JSI_MIN(amount(epoch, JSI_MPI_NS), length_ns);
    double outside_ns = length_ns - mpi_ns, io_ns = JSI_MIN(amount(epoch, JSI_IO_NS), outside_ns);
    double delay_ns = amount(epoch, JSI_RUN_DELAY_NS) + amount(epoch, JSI_STEAL_NS),
           awake_ns = amount(epoch, JSI_MAIN_CPU_NS) + delay_ns;
    double asleep_ns = jsi_observed(epoch, JSI_MAIN_CPU_NS) ? length_ns - awake_ns : 0;
    /* MPI is taken to spin unless it was seen to sleep. A wait for the CPU strikes all waking time alike. */
    double mpi_asleep_ns = jsi_clamp(amount(epoch, JSI_MPI_ASLEEP_NS), JSI_MAX(asleep_ns - outside_ns, 0), mpi_ns);
    double mpi_delay_ns = awake_ns > 0 ? delay_ns * JSI_MIN((mpi_ns - mpi_asleep_ns) / awake_ns, 1) : 0;
    asleep_ns -= mpi_asleep_ns;
    /* What files took beyond the kernel's time was sleep. */
    asleep_ns -= jsi_clamp(io_ns - amount(epoch, JSI_SYSTEM_NS), 0, JSI_MAX(asleep_ns, 0));
    asleep_ns -= jsi_clamp(amount(epoch, JSI_OTHER_CPU_NS), 0, JSI_MAX(asleep_ns, 0));
    sum->mpi_ns += mpi_ns - mpi_delay_ns;
    sum->io_ns += io_ns;
    sum->asleep_ns += asleep_ns;
    sum->waiting_for_cpu_ns += delay_ns;
    sum->running_ns += outside_ns + mpi_delay_ns - io_ns - asleep_ns - delay_ns;
}

static double take(double *from_ns, double wanted_ns) {
    double taken_ns = jsi_clamp(wanted_ns, 0, fmax(*from_ns, 0));
    *from_ns -= taken_ns;
    return taken_ns;
}

void jsi_settle_parts(jsi_time_parts *sum, uint64_t observed, double mpi_file_ns, double device_call_ns,
                      double device_ns) {
    /* The most exact parts come first, and the rest get what is left. */
    double left_ns = sum->running_ns + sum->mpi_ns + sum->io_ns + sum->asleep_ns + sum->waiting_for_cpu_ns;
    double *const parts[] = {&sum->mpi_ns, &sum->waiting_for_cpu_ns, &sum->io_ns, &sum->asleep_ns};
    for (size_t i = 0; i < JSI_COUNT(parts); i++) *parts[i] = take(&left_ns, *parts[i]);
    sum->running_ns = left_ns;
    sum->waiting_for_device_ns = device_ns;
    if (device_ns > 0) {
        double asleep_ns = take(&sum->asleep_ns, device_ns);
        sum->waiting_for_device_ns = asleep_ns + take(&sum->running_ns, device_ns - asleep_ns);
    }
    if (device_call_ns > 0)
        sum->waiting_for_device_ns = fmax(sum->waiting_for_device_ns, 0) + take(&sum->mpi_ns, device_call_ns);
    sum->io_ns = observed & JSI_METRIC_BIT(JSI_IO_NS) ? sum->io_ns + take(&sum->mpi_ns, mpi_file_ns) : NAN;
    if (!(observed & JSI_METRIC_BIT(JSI_MAIN_CPU_NS))) sum->asleep_ns = NAN;
    if (!(observed & JSI_METRIC_BIT(JSI_RUN_DELAY_NS)) && sum->waiting_for_cpu_ns == 0) sum->waiting_for_cpu_ns = NAN;
}
