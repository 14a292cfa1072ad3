package libraries;

interface Case {
    default int requests() {
        return 2000;
    }

    void handle(int request) throws Exception;
}
