pipeline_lib = static_library('pipeline', files('shared_sequencer.c', 'batch.c', 'rounds.c', 'steps.c',
  'control.c', 'dispatch.c', 'exchange.c', 'encoded_matches.c', 'helper.c', 'lane.c', 'lending.c', 'packed_hits.c', 'parcel.c', 'ordering.c', 'partition.c', 'pipeline.c', 'reorder.c', 'resume.c',
  'saved_sequencer.c', 'snapshot.c', 'source_table.c', 'watermarks.c'),
  dependencies: [codec_dep, matcher_dep])
pipeline_dep = declare_dependency(link_with: pipeline_lib, dependencies: [codec_dep, matcher_dep])
