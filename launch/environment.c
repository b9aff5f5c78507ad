#include "launch/environment.h"

#include "base/hash.h"
#include "base/text.h"
#include "format/records.h"
#include "launch/adapters/kokkos.h"
#include "launch/events.h"
#include "settings/config.h"
#include "settings/launcher.h"
#include "settings/run_folder.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#define PRELOAD_NAME "libjsi-preload.so"
#define NCCL_NAME "libjsi-nccl.so"
#define NCCL_VARIABLE "NCCL_PROFILER_PLUGIN"
#define OPENMP_NAME "libjsi-openmp-preload.so"
/* Unlike mca_base_env_list, it may be used together with mpirun's -x. */
#define OPEN_MPI_FORWARDS "OMPI_MCA_mca_base_env_list_internal"
/* Open MPI 5 forwards the variables that match this list, and by default only its own. */
#define PMIX_FORWARDS "PMIX_MCA_pmdl_ompi_include_envars"
#define PMIX_FORWARDS_BY_DEFAULT "OMPI_*,OPAL_*"

bool jsi_find_libraries(char folder[PATH_MAX], jsi_error *error) {
    char self[PATH_MAX], preload[PATH_MAX];
    if (!realpath("/proc/self/exe", self)) return jsi_fail(error, "cannot find where jsirun is: /proc/self/exe: %m");
    for (int level = 0; level < 2 && strrchr(self, '/'); level++) *strrchr(self, '/') = '\0';
    jsi_print(folder, PATH_MAX, "%s/" JSI_LIBRARY_DIR, self);
    jsi_print(preload, sizeof preload, "%s/" PRELOAD_NAME, folder);
    return access(preload, R_OK) == 0 || jsi_fail(error, "cannot read %s: %m. Move bin and lib together", preload);
}

static bool cannot_set(jsi_error *error) { return jsi_fail(error, "cannot set the environment: %m"); }

static bool append_to(const char *variable, const char *separator, const char *addition) {
    const char *present = getenv(variable);
    char *joined = NULL;
    bool any = present && present[0];
    if (asprintf(&joined, "%s%s%s", any ? present : "", any ? separator : "", addition) < 0) return false;
    bool set = setenv(variable, joined, 1) == 0;
    free(joined);
    return set;
}

bool jsi_hand_on(const char *variable, const char *value) {
    return (!value || setenv(variable, value, 1) == 0) && append_to(OPEN_MPI_FORWARDS, ";", variable) &&
           setenv(PMIX_FORWARDS, PMIX_FORWARDS_BY_DEFAULT, 0) == 0 && append_to(PMIX_FORWARDS, ",", variable);
}

void jsi_forward_site_variables(void) {
    static const char names[][16] = {"LD_PRELOAD", JSI_SITE_VARIABLE, JSI_CONFIG_VARIABLE, JSI_DISABLE_VARIABLE};
    for (size_t i = 0; i < JSI_COUNT(names); i++)
        if (getenv(names[i])) jsi_hand_on(names[i], NULL);
}

/* A link in a folder that only this user can change, for a library whose own path the loader cannot be given. */
static bool link_from_plain_path(char path[PATH_MAX], jsi_error *error) {
    char folder[64], link[PATH_MAX];
    struct stat about;
    jsi_print(folder, sizeof folder, "/tmp/jsi-%u", geteuid());
    mkdir(folder, 0700);
    jsi_print(link, sizeof link, "%s/libjsi-%016" PRIx64 ".so", folder, jsi_hash_text(path, 0));
    if (lstat(folder, &about) != 0 || !S_ISDIR(about.st_mode) || about.st_uid != geteuid() || about.st_mode & 022 ||
        (symlink(path, link) != 0 && errno != EEXIST))
        return jsi_fail(error, "LD_PRELOAD cannot hold the path %s, and %s cannot safely hold a link to it", path,
                        folder);
    return jsi_print(path, PATH_MAX, "%s", link);
}

static bool add_preload(const char *libraries, const char *name, jsi_error *error) {
    char path[PATH_MAX];
    jsi_print(path, sizeof path, "%s/%s", libraries, name);
    if (strpbrk(path, JSI_LOADER_SPECIALS) && !link_from_plain_path(path, error)) return false;
    return append_to("LD_PRELOAD", ":", path) || cannot_set(error);
}

static bool preload_openmp(const char *libraries, jsi_error *error) {
    char path[PATH_MAX];
    jsi_print(path, sizeof path, "%s/" OPENMP_NAME, libraries);
    if (access(path, R_OK) == 0) return add_preload(libraries, OPENMP_NAME, error);
    jsi_say_for_job("warning: --openmp does nothing: this JSI was built without libomp-dev");
    return true;
}

bool jsi_set_preload(const char *libraries, bool memory, jsi_error *error) {
    const char *present = getenv("LD_PRELOAD");
    char *others = strdup(present ? present : ""), *rest = others;
    if (!others) return cannot_set(error);
    unsetenv("LD_PRELOAD");
    bool set =
        add_preload(libraries, PRELOAD_NAME, error) && (!memory || add_preload(libraries, "libjsi-malloc.so", error));
    for (char *other; set && (other = strsep(&rest, " :"));)
        if (other[0] && !jsi_starts_with(jsi_base_name(other), "libjsi-"))
            set = append_to("LD_PRELOAD", ":", other) || cannot_set(error);
    free(others);
    if (!set) return false;
    /* AddressSanitizer refuses to start unless it is the first library. */
    set = append_to("ASAN_OPTIONS", ":", "verify_asan_link_order=0") && jsi_hand_on("ASAN_OPTIONS", NULL);
    return (set && jsi_hand_on("LD_PRELOAD", NULL)) || cannot_set(error);
}

/* Each runtime opens its back end itself. CUDA takes only one, and another tool's is left alone. */
static bool offer_device_back_ends(const char *libraries, jsi_error *error) {
    char opencl[PATH_MAX], cuda[PATH_MAX];
    const char *layers = getenv("OPENCL_LAYERS"), *injected = getenv("CUDA_INJECTION64_PATH");
    jsi_print(opencl, sizeof opencl, "%s/libjsi-opencl.so", libraries);
    jsi_print(cuda, sizeof cuda, "%s/libjsi-cuda.so", libraries);
    bool set = true, cuda_is_free = !injected || !injected[0] || strstr(injected, "libjsi-cuda.so");
    if (access(opencl, R_OK) == 0)
        set = ((layers && strstr(layers, "libjsi-opencl.so")) || append_to("OPENCL_LAYERS", ":", opencl)) &&
              jsi_hand_on("OPENCL_LAYERS", NULL);
    if (set && cuda_is_free && access(cuda, R_OK) == 0) set = jsi_hand_on("CUDA_INJECTION64_PATH", cuda);
    return set || cannot_set(error);
}

/* NVTX and Kokkos each take one tool, and the user's own is left alone. */
static bool offer_adapters(const char *libraries, jsi_error *error) {
    static const char *const variables[] = {"NVTX_INJECTION64_PATH", JSI_KOKKOS_VARIABLE};
    char path[PATH_MAX];
    jsi_print(path, sizeof path, "%s/" JSI_ADAPTERS_NAME, libraries);
    for (size_t i = 0; i < JSI_COUNT(variables); i++) {
        const char *present = getenv(variables[i]);
        if ((!present || strstr(present, JSI_ADAPTERS_NAME)) && !jsi_hand_on(variables[i], path))
            return cannot_set(error);
    }
    return true;
}

static bool file_mentions(const char *folder, const char *name, const char *text) {
    char path[PATH_MAX], contents[1 << 14];
    jsi_print(path, sizeof path, "%s%s", folder, name);
    return jsi_read_small_file(path, contents, sizeof contents) && strstr(contents, text);
}

/* NCCL also takes its variable from files, and without it a library of a fixed name. */
static bool has_nccl_plugin(void) {
    static const char *const libraries[] = {"libnccl-profiler.so", "librccl-profiler.so"};
    const char *present = getenv(NCCL_VARIABLE);
    if (present) return !strstr(present, NCCL_NAME);
    char path[PATH_MAX];
    for (const char *folder = jsi_variable("LD_LIBRARY_PATH"); *folder; folder += strcspn(folder, ":")) {
        folder += *folder == ':';
        for (size_t i = 0; i < JSI_COUNT(libraries); i++)
            if (jsi_print(path, sizeof path, "%.*s/%s", (int)strcspn(folder, ":"), folder, libraries[i]) &&
                access(path, F_OK) == 0)
                return true;
    }
    return file_mentions("", jsi_variable("NCCL_CONF_FILE"), NCCL_VARIABLE) ||
           file_mentions(jsi_variable("HOME"), "/.nccl.conf", NCCL_VARIABLE) ||
           file_mentions("", "/etc/nccl.conf", NCCL_VARIABLE);
}

bool jsi_offer_nccl_plugin(const char *libraries) {
    char path[PATH_MAX];
    jsi_print(path, sizeof path, "%s/" NCCL_NAME, libraries);
    return has_nccl_plugin() || jsi_hand_on(NCCL_VARIABLE, path);
}

static bool hand_on_events(const char *libraries, const char *variable, const char *list, size_t most,
                           const jsi_given *given, jsi_option_id option, jsi_error *error) {
    jsi_buffer text = {0};
    bool done =
        jsi_look_up_events(libraries, list, most, &text, error) && jsi_hand_on(variable, (const char *)text.items);
    free(text.items);
    return done || jsi_fail(error, "%s cannot be '%.100s': %s. Example: %s=%s", given[option].name, given[option].text,
                            error->text, jsi_options[option].flag, jsi_options[option].example);
}

static bool make_folders(const jsi_settings *settings, char out[PATH_MAX], char serial_folder[PATH_MAX],
                         jsi_error *error) {
    uint32_t rank, rank_count;
    jsi_launcher_rank(&rank, &rank_count);
    bool made = jsi_absolute_folder(settings->out, out);
    if (made) jsi_run_folder(out, rank_count, true, serial_folder);
    return (made && (!jsi_is_first_on_host() || jsi_make_folders(serial_folder))) ||
           jsi_fail(error, "--out: cannot write in %s: %m. Example: --out=$HOME/measurement", settings->out);
}

bool jsi_prepare_environment(const jsi_arguments *arguments, const jsi_settings *settings, char serial_folder[PATH_MAX],
                             jsi_error *error) {
    char libraries[PATH_MAX], out[PATH_MAX], identity[64];
    const jsi_given *given = arguments->given;
    if (!jsi_find_libraries(libraries, error) ||
        !hand_on_events(libraries, JSI_EVENTS_VARIABLE, settings->events, JSI_MAX_COUNTERS, given, JSI_OPTION_EVENTS,
                        error) ||
        !hand_on_events(libraries, JSI_TRIGGER_VARIABLE, settings->trigger, 1, given, JSI_OPTION_TRIGGER, error) ||
        !jsi_set_preload(libraries, settings->memory, error) ||
        (settings->openmp && !preload_openmp(libraries, error)) ||
        (settings->gpu && !offer_device_back_ends(libraries, error)) || !offer_adapters(libraries, error) ||
        !(jsi_offer_nccl_plugin(libraries) || cannot_set(error)) || !make_folders(settings, out, serial_folder, error))
        return false;
    /* What an outer jsirun started has turned out to be a launcher. */
    const char *outer = getenv(JSI_SERIAL_VARIABLE);
    if (outer && strcmp(outer, serial_folder) != 0) jsi_remove_serial_run(outer);

    jsi_process_identity(identity, sizeof identity);
    bool set = setenv(JSI_ROOT_VARIABLE, identity, 1) == 0 && jsi_hand_on(JSI_SERIAL_VARIABLE, serial_folder) &&
               jsi_hand_on(jsi_options[JSI_OPTION_OUT].variable, out) &&
               (!getenv(JSI_SITE_VARIABLE) || jsi_hand_on(JSI_SITE_VARIABLE, "")) &&
               (!getenv(JSI_JOB_VARIABLE) || jsi_hand_on(JSI_JOB_VARIABLE, NULL));
    for (size_t i = 0; set && i < JSI_OPTION_COUNT; i++)
        if (i != JSI_OPTION_OUT && given[i].text) set = jsi_hand_on(jsi_options[i].variable, given[i].text);
    return set || cannot_set(error);
}
