#ifndef FORMATS_SAVED_REPORT_H
#define FORMATS_SAVED_REPORT_H

/* The target->format of a saved report, which opens only with spec.or_report. */
#define SAVED_REPORT_FORMAT "JSON report"

#endif
