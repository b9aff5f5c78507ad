#include "aggregate/waits/efficiency.h"

#include "aggregate/openmp/hybrid.h"
#include "aggregate/waits/followed_path.h"
#include "aggregate/waits/replay.h"
#include "base/units.h"

#include <math.h>

/* A factor above this loses too little to be worth explaining. */
static const double GOOD_FACTOR = 0.95;
/* Windows that cover more than this of the measured time hold time in which measuring was stopped. */
static const double MAX_TRACED_SHARE = 1.03;

typedef struct {
    jsi_pop_times times;
    uint64_t busiest_rank;
    const char *basis; /* of the critical path */
} measures;

static double ratio(double part, double whole) { return whole > 0 && !isnan(part) ? fmin(part / whole, 1) : NAN; }

jsi_factors jsi_factors_of(const jsi_pop_times *times) {
    return (jsi_factors){.parallel = ratio(times->mean_useful_ns, times->runtime_ns),
                         .load_balance = ratio(times->mean_useful_ns, times->most_useful_ns),
                         .communication = ratio(times->most_useful_ns, times->runtime_ns),
                         .serialisation = ratio(times->most_useful_ns, times->path_ns),
                         .transfer = ratio(times->path_ns, times->runtime_ns)};
}

json_t *jsi_json_factors(const jsi_factors *factors) {
    json_t *object = json_object();
    jsi_set(object, "parallel", jsi_json_number(factors->parallel));
    jsi_set(object, "load_balance", jsi_json_number(factors->load_balance));
    jsi_set(object, "communication", jsi_json_number(factors->communication));
    jsi_set(object, "serialisation", jsi_json_number(factors->serialisation));
    jsi_set(object, "transfer", jsi_json_number(factors->transfer));
    return object;
}

/* ---- Times ---- */

static measures from_summaries(const jsi_coverage *coverage) {
    measures found = {{.path_ns = NAN}, .basis = "summaries"};
    double ranks = 0, useful_ns = 0;
    JSI_EACH_ROW (jsi_rank_coverage, rank, coverage->ranks) {
        if (!rank->wall_ns || isnan(rank->useful_ns)) continue;
        ranks++;
        useful_ns += rank->useful_ns;
        if (ranks == 1 || rank->useful_ns > found.times.most_useful_ns) found.busiest_rank = rank->key;
        found.times.most_useful_ns = fmax(found.times.most_useful_ns, rank->useful_ns);
        found.times.runtime_ns = fmax(found.times.runtime_ns, (double)rank->wall_ns);
    }
    if (ranks == 0) found.times = (jsi_pop_times){NAN, NAN, NAN, NAN};
    found.times.mean_useful_ns = ranks > 0 ? useful_ns / ranks : NAN;
    return found;
}

/* A window stays open over short stops, and the trace does not tell them from computing. */
static bool traces_stopped_time(const jsi_coverage *coverage) {
    JSI_EACH_ROW (jsi_rank_coverage, rank, coverage->ranks)
        if ((double)rank->all_ns > MAX_TRACED_SHARE * (double)rank->wall_ns) return true;
    return false;
}

static bool find_path(jsi_job *job, const jsi_coverage *coverage, measures *found, jsi_error *error) {
    jsi_pop_times *times = &found->times;
    jsi_followed_path followed;
    if (job->rank_count == 1) {
        times->path_ns = times->most_useful_ns;
    } else if (coverage->whole && !traces_stopped_time(coverage)) {
        found->basis = "trace";
        if (!jsi_replay(job, coverage, &times->path_ns, error)) return false;
    } else if (jsi_read_followed_path(job, &followed)) {
        found->basis = "on_the_fly";
        /* Its clock is not the summaries', so only its lead over the busiest rank is taken. */
        times->path_ns = times->most_useful_ns + followed.path_ns[JSI_OUTSIDE_MPI] - followed.own_ns[JSI_OUTSIDE_MPI];
    }
    if (!isnan(times->path_ns)) times->path_ns = jsi_clamp(times->path_ns, times->most_useful_ns, times->runtime_ns);
    return true;
}

/* ---- Words ---- */

static jsi_label time_of(double ns) { return jsi_time_label(jsi_seconds(ns)); }

static json_t *explain_balance(const measures *found, double factor) {
    const jsi_pop_times *times = &found->times;
    if (factor >= GOOD_FACTOR) return json_string("The ranks have nearly the same amount of work.");
    return jsi_json_printf("Rank %llu computes for %s and the average rank for %s, so even work would save up to %s.",
                           (unsigned long long)found->busiest_rank, time_of(times->most_useful_ns).text,
                           time_of(times->mean_useful_ns).text,
                           time_of(times->most_useful_ns - times->mean_useful_ns).text);
}

static json_t *explain_serialisation(const jsi_pop_times *times, double factor) {
    if (factor >= GOOD_FACTOR) return json_string("The ranks seldom have to take turns.");
    return jsi_json_printf("The ranks take turns, which would cost %s even if messages took no time.",
                           time_of(times->path_ns - times->most_useful_ns).text);
}

void jsi_add_factor(json_t *rows, const char *name, int depth, double value, json_t *meaning) {
    json_t *row = json_pack("{s:s, s:i, s:o, s:o}", "name", name, "depth", depth, "value", jsi_json_number(value),
                            "meaning", meaning);
    if (isnan(value)) jsi_set(row, "meaning", json_null());
    jsi_append(rows, row);
}

static json_t *explain(const measures *found, const jsi_factors *factors) {
    const jsi_pop_times *times = &found->times;
    json_t *rows = json_array();
    jsi_add_factor(rows, "parallel", 0, factors->parallel,
                   jsi_json_printf("The average rank computes for %s of the %s.", time_of(times->mean_useful_ns).text,
                                   time_of(times->runtime_ns).text));
    jsi_add_factor(rows, "load_balance", 1, factors->load_balance, explain_balance(found, factors->load_balance));
    jsi_add_factor(
        rows, "communication", 1, factors->communication,
        jsi_json_printf("The busiest rank spends %s in MPI.", time_of(times->runtime_ns - times->most_useful_ns).text));
    jsi_add_factor(rows, "serialisation", 2, factors->serialisation,
                   explain_serialisation(times, factors->serialisation));
    jsi_add_factor(rows, "transfer", 2, factors->transfer,
                   jsi_json_printf("If MPI itself took no time, the run would be %s shorter.",
                                   time_of(times->runtime_ns - times->path_ns).text));
    return rows;
}

static json_t *advise(const jsi_job *job, const jsi_factors *factors) {
    json_t *advice = json_array();
    if (factors->load_balance < GOOD_FACTOR)
        jsi_append(advice, json_string("`jsireport anomalies` shows which ranks have more to do, and in which code"));
    if (factors->serialisation < GOOD_FACTOR)
        jsi_append(advice, json_string("`jsireport waits` shows who waits for whom, and the critical path"));
    if (factors->transfer < GOOD_FACTOR)
        jsi_append(advice, json_string("`jsireport comm` shows which calls take the time, and what they move"));
    if (isnan(factors->serialisation) && !isnan(factors->parallel))
        jsi_append(
            advice,
            json_string(job->scope->ranks.count
                            ? "serialisation and transfer need all ranks: leave out --ranks, and use a "
                              "run made with jsirun --critical-path or --full"
                            : "for serialisation and transfer, run with jsirun --critical-path, or with --full if no "
                              "event is lost and measuring is never stopped"));
    return advice;
}

json_t *jsi_efficiency(jsi_job *job, jsi_error *error) {
    jsi_coverage coverage = jsi_find_coverage(job, false);
    measures found = from_summaries(&coverage);
    bool sound = find_path(job, &coverage, &found, error);
    jsi_table_free(&coverage.ranks);
    if (!sound) return NULL;
    jsi_factors factors = jsi_factors_of(&found.times);
    json_t *result = jsi_json_factors(&factors);
    jsi_set(result, "mpi", jsi_json_factors(&factors));
    jsi_set(result, "openmp", jsi_json_factors(&(jsi_factors){NAN, NAN, NAN, NAN, NAN}));
    jsi_set(result, "basis", json_string(found.basis));
    jsi_set(result, "runtime_s", jsi_json_seconds(found.times.runtime_ns));
    jsi_set(result, "mean_useful_s", jsi_json_seconds(found.times.mean_useful_ns));
    jsi_set(result, "most_useful_s", jsi_json_seconds(found.times.most_useful_ns));
    jsi_set(result, "critical_path_s", jsi_json_seconds(found.times.path_ns));
    jsi_set(result, "factors", explain(&found, &factors));
    jsi_set(result, "advice", advise(job, &factors));
    return jsi_with_threads(job, result);
}
