/* Stands in for otf2.c in a build without OTF2's headers. */
#include "report/export/formats.h"

bool jsi_export_otf2(jsi_export *export, jsi_error *error) {
    (void)export;
    return jsi_fail(error, "this build cannot write OTF2. Install OTF2 3.0 or later (libopen-trace-format2-dev on "
                           "Debian) and build again, or choose --format=perfetto");
}
