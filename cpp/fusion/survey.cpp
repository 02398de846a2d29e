#include "fusion/survey.hpp"

#include <limits>
#include <set>

#include "base/segments.hpp"
#include "fusion/row_reader.hpp"

namespace tv {

constexpr double infinity = std::numeric_limits<double>::infinity();
const ValueRange no_values{infinity, infinity, -infinity, false, false};

Ensemble as_doubles(Ensemble ensemble) {
  ensemble.dtype = Dtype::f64;
  ensemble.on.assign(ensemble.size(), 1);
  return ensemble;
}

namespace {

void widen(ValueRange& range, const ValueRange& other) {
  range = {std::min(range.least, other.least), std::min(range.least_positive, other.least_positive),
           std::max(range.greatest, other.greatest), range.has_nan || other.has_nan,
           range.has_fraction || other.has_fraction};
}

// Reads one member: as it is stored, but halves and logits as doubles.
class MemberSurveyor {
 public:
  MemberSurveyor(const Ensemble& ensemble, int member, int max_length)
      : alone_(alone(ensemble, member)), reader_(alone_, max_length) {
    noted_.fill(infinity);
  }

  void read(const Segment& segment) {
    const void* const* rows = reader_.read(segment);
    for (int c = 0; c < alone_.classes; ++c) {
      if (alone_.dtype == Dtype::f32) {
        value_kernels().extend_float_range(static_cast<const float*>(rows[c]), segment.length,
                                           range);
      } else if (alone_.dtype == Dtype::f64) {
        value_kernels().extend_range(static_cast<const double*>(rows[c]), segment.length, range);
      } else {
        with_integer(alone_.dtype, [&](auto type) {
          read_integers(static_cast<const decltype(type)*>(rows[c]), segment.length);
        });
      }
    }
  }

  ValueRange range = no_values;
  std::set<double> values;

 private:
  static Ensemble alone(Ensemble ensemble, int member) {
    ensemble.members = {ensemble.members[member]};
    if (ensemble.silence) ensemble.silence.speaks += member;
    const Dtype own = ensemble.members[0].dtype;
    ensemble = as_doubles(std::move(ensemble));
    if (!is_float(own) || (own == Dtype::f32 && !ensemble.logits)) ensemble.dtype = own;
    return ensemble;
  }

  // Most stretches of a mask hold only the two values seen last, which vector lanes can confirm.
  template <class T>
  void read_integers(const T* row, int length) {
    constexpr int stretch = 128;
    T last = row[0], before = row[0];
    note(last);
    for (int start = 0; start < length; start += stretch) {
      const int end = std::min(start + stretch, length);
      uint8_t is_new = 0;
      for (int x = start; x < end; ++x) is_new |= (row[x] != last) & (row[x] != before);
      for (int x = start; is_new && x < end; ++x) {
        if (row[x] == last) continue;
        before = last, last = row[x];
        note(last);
      }
    }
  }

  template <class T>
  void note(T stored) {
    const double value = alone_.dtype == Dtype::boolean ? stored != 0 : double(stored);
    double& noted = noted_[uint8_t(stored)];
    if (noted == value) return;
    noted = value;
    widen(range, {value, value > 0 ? value : infinity, value, false, false});
    if (values.size() <= max_listed_values) values.insert(value);
  }

  const Ensemble alone_;
  RowReader reader_;
  std::array<double, 256> noted_;  // by lowest byte, which spares most searches of the set
};

struct Surveyor {
  Surveyor(const Ensemble& ensemble, int max_length) {
    for (int k = 0; k < ensemble.size(); ++k) {
      members.push_back(std::make_unique<MemberSurveyor>(ensemble, k, max_length));
    }
  }

  void operator()(const Segment& segment) {
    for (const auto& member : members) member->read(segment);
  }

  std::vector<std::unique_ptr<MemberSurveyor>> members;
};

}  // namespace

std::vector<Holdings> survey(const Ensemble& ensemble, int threads) {
  const Ensemble wide = as_doubles(ensemble);
  const Segments segments(wide.shape, wide.arrays(), cached_length(wide));
  const auto surveyors = segments.visit(threads_worth_starting(wide.bytes() / 8, threads), [&] {
    return std::make_unique<Surveyor>(ensemble, segments.max_length());
  });
  std::vector<Holdings> found(ensemble.size(), {no_values, {}});
  for (int k = 0; k < ensemble.size(); ++k) {
    std::set<double> values;
    for (const auto& surveyor : surveyors) {
      widen(found[k].range, surveyor->members[k]->range);
      values.merge(surveyor->members[k]->values);
    }
    if (values.size() <= max_listed_values) found[k].values.assign(values.begin(), values.end());
  }
  return found;
}

}  // namespace tv
