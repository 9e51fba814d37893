/* Stands in when no mthca_doorbell.h lies beside the driver. */
#define MTHCA_DECLARE_DOORBELL_LOCK(name)
