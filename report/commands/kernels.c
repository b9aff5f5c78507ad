#include "aggregate/devices/kernels.h"

#include "report/command.h"
#include "report/view/devices.h"

enum { SHOWN_KERNELS = 15, SHOWN_WAITS = 5 };
/* From these shares on, it is worth saying what to try. */
static const double MOSTLY_IDLE = 0.5, MANY_TRANSFERS = 0.25;

static json_t *work_fields(const char *key, const jsi_device_work *work) {
    json_t *out = json_object();
    JSI_PUT(out, key, work->name);
    JSI_FIELDS(out, work, count, time_ns, mean_ns);
    return out;
}

static json_t *kernel_fields(const jsi_device_work *kernel) {
    json_t *out = work_fields("name", kernel);
    JSI_FIELDS(out, kernel, frame, share);
    JSI_PUT(out, "shapes", JSI_ROWS(shape, kernel->shapes, work_fields("shape", shape)));
    return out;
}

static json_t *transfer_fields(const jsi_device_work *transfer) {
    json_t *out = work_fields("direction", transfer);
    JSI_FIELDS(out, transfer, bytes, bytes_per_s, frame);
    return out;
}

static json_t *wait_fields(const jsi_device_work *wait) {
    json_t *out = work_fields("call", wait);
    JSI_FIELDS(out, wait, frame);
    return out;
}

static json_t *device_fields(const jsi_job *job, const jsi_device_use *use) {
    json_t *out = JSI_OBJECT(use, rank, host, device, name, busy_ns, idle_ns, idle_share);
    JSI_FIELDS(out, &use->health, clock_mhz, highest_clock_mhz, temperature_c, power_w, energy_j, throttled_ns);
    JSI_PUT(out, "throttle_reasons", jsi_throttle_names(job, use->health.throttle_reasons));
    return out;
}

static void describe(json_t *out, const void *result) {
    const jsi_kernels *all = result;
    JSI_FIELDS(out, all, recorded, estimated, kernel_ns, transfer_ns, wait_ns, wait_share, idle_share);
    JSI_PUT(out, "kernels", JSI_ROWS(kernel, all->kernels, kernel_fields(kernel)));
    JSI_PUT(out, "transfers", JSI_ROWS(transfer, all->transfers, transfer_fields(transfer)));
    JSI_PUT(out, "waits", JSI_ROWS(wait, all->waits, wait_fields(wait)));
    JSI_PUT(out, "devices", JSI_ROWS(use, all->devices, device_fields(all->job, use)));
}

static void print_lead(FILE *out, const void *result) {
    const jsi_kernels *all = result;
    const jsi_device_work *top = all->kernels.items;
    if (top)
        fprintf(out, "%s takes the most device time: %s of the %s in kernels, summed over ranks.\n",
                jsi_as_kernel(&all->kernels, top).text, SHARE(top->share), TIME(all->kernel_ns));
    const char *no_work = all->recorded ? "No work of these ranks was recorded." : "`jsirun --gpu` records their work.";
    if (all->idle_from_readings && isnan(all->idle_share))
        fprintf(out, "The devices did not tell their idle time. %s\n", no_work);
    else if (all->idle_from_readings)
        fprintf(out, "The devices were read for %s of the time, and ran no kernel for %s of that. %s\n",
                SHARE(fmin(all->seen_share, 1)), SHARE(all->idle_share), no_work);
    else if (all->devices.count)
        fprintf(out, "The devices were idle for %s of the time, and the hosts waited for them for %s of it (%s).\n",
                SHARE(all->idle_share), SHARE(all->wait_share), TIME(all->wait_ns));
    else
        fputs(all->recorded ? "These ranks gave no work to a device at these times.\n"
                            : "Device work was not recorded. Run with `jsirun --gpu`.\n",
              out);
}

static void print_details(FILE *out, const void *result) {
    const jsi_kernels *all = result;
    jsi_text_table tables[] = {
        {"Kernels", .max_rows = SHOWN_KERNELS},
        {"Transfers", .max_rows = SIZE_MAX},
        {"Where the hosts waited", .max_rows = SHOWN_WAITS},
        {all->idle_from_readings ? "The idlest devices" : "The idlest devices, by each rank's own work",
         .max_rows = SIZE_MAX}};
    JSI_EACH (kernel, all->kernels)
        JSI_ROW(tables[0], {"share", jsi_as_share(kernel->share)}, {"time", jsi_as_time(kernel->time_ns)},
                {"launches", jsi_as_count(kernel->count)}, {"each", jsi_as_time(kernel->mean_ns)},
                {"kernel", jsi_as_kernel(&all->kernels, kernel)}, {"mostly from", jsi_as_location(kernel->frame)});
    JSI_EACH (transfer, all->transfers)
        JSI_ROW(tables[1], {"direction", jsi_as_text(transfer->name)}, {"count", jsi_as_count(transfer->count)},
                {"bytes", jsi_as_size(transfer->bytes)}, {"time", jsi_as_time(transfer->time_ns)},
                {"a second", jsi_as_size(transfer->bytes_per_s)}, {"mostly from", jsi_as_location(transfer->frame)});
    JSI_EACH (wait, all->waits)
        JSI_ROW(tables[2], {"time", jsi_as_time(wait->time_ns)}, {"count", jsi_as_count(wait->count)},
                {"call", jsi_as_text(wait->name)}, {"function", jsi_as_function(jsi_function_of(wait->frame))},
                {"line", jsi_as_location(wait->frame)});
    JSI_EACH (use, all->devices)
        JSI_ROW(tables[3], {"idle", jsi_as_share(use->idle_share)}, {"busy", jsi_as_time(use->busy_ns)},
                {"rank", jsi_as_number(use->rank)}, {"host", jsi_as_text(use->host)},
                {"MHz", jsi_as_count(round(use->health.clock_mhz))}, {"W", jsi_as_count(round(use->health.power_w))},
                {"hottest, C", jsi_as_count(use->health.temperature_c)},
                {"held down by", jsi_as_throttling(use->health.throttle_reasons)},
                {"device", jsi_as_number(use->device)}, {"name", jsi_phrase("%s", use->name)});
    for (size_t i = 0; i < JSI_COUNT(tables); i++) jsi_print_table(out, &tables[i]);
    if (all->transfer_ns > MANY_TRANSFERS * all->kernel_ns)
        fputs("\nTransfers take much of the devices' time. Keep data on the device between kernels, or overlap the "
              "two.\n",
              out);
    if (all->idle_share > MOSTLY_IDLE)
        fputs("\nThe devices are mostly idle. `jsireport hotspots` shows what the hosts do meanwhile.\n", out);
}

static const void *run(jsi_query *query, jsi_error *error) {
    return (void)error, jsi_find_kernels(query->jobs[0], query->extent);
}

const jsi_command jsi_kernels_command = {
    "kernels",
    "The devices' idle time, clocks and heat, and under jsirun --gpu their kernels and transfers.",
    run,
    describe,
    print_lead,
    print_details,
    .csv_list = "kernels"};
